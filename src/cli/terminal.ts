import { Screen } from '../runtime/screen.js';

export function standardScreen(): Screen {
  const isLive = process.stdout.isTTY && process.env.TERM !== 'dumb';
  return new Screen(process.stdout, isLive, isLive && !process.env.NO_COLOR);
}
