// Runs the demo, and draws what it printed as docs/demo.svg. Of the live picture it keeps each zone's worst moment.
import { writeFileSync } from 'node:fs';
import { toolchainFromEnvironment } from '../dist/cli/toolchain.js';
import { runDemo } from '../dist/sandbox/demo.js';
import { findPrograms } from '../dist/sandbox/programs.js';
import { Sandbox } from '../dist/sandbox/sandbox.js';

const COLUMNS = 108;
const [CHARACTER, LINE, MARGIN] = [7.8, 18, 16];
const COLOURS = { '●': '#3fb950', '◐': '#d29922', '·': '#8b949e' };

const lines = ['$ npm run demo'];
const worst = new Map();
const screen = {
  isLive: true,
  paint: (_colour, text) => text,
  draw(frame) {
    const row = frame.findIndex((line) => line.includes('disrupted'));
    const ready = (rows) => rows[row].split('●').length;
    if (row >= 0 && (!worst.has(row) || ready(frame) <= ready(worst.get(row)))) worst.set(row, frame);
  },
  say(text = '') {
    const frames = [...worst.values()];
    const sideBySide = (_, row) => frames.map((frame) => frame[row].replace(', disrupted', '').padEnd(34)).join('');
    lines.push(...(frames[0]?.map(sideBySide) ?? []), ...text.split('\n').flatMap(wrapped));
    worst.clear();
  },
};

function wrapped(line) {
  const end = line.lastIndexOf(' ', COLUMNS);
  return line.length <= COLUMNS || end < 8 ? [line] : [line.slice(0, end), ...wrapped(`   ${line.slice(end)}`)];
}

const sandbox = await Sandbox.start(await findPrograms(toolchainFromEnvironment()));
try {
  await runDemo(sandbox, screen);
} finally {
  await sandbox.stop();
}

const markUp = (line) =>
  line
    .trimEnd()
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replace(/([●◐·] )+?(?!\1)/g, (marks) => `<tspan fill="${COLOURS[marks[0]]}">${marks}</tspan>`);
const [width, height] = [Math.ceil(COLUMNS * CHARACTER + 2 * MARGIN), lines.length * LINE + 2 * MARGIN];
const rows = lines.map(
  (line, index) => `<text x="${MARGIN}" y="${MARGIN + 13 + index * LINE}" xml:space="preserve">${markUp(line)}</text>`,
);
writeFileSync(
  'docs/demo.svg',
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="monospace" font-size="13" fill="#e6edf3">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join('\n')}
</svg>
`,
);
