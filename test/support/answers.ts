import { expect } from 'vitest';

export const ACCEPTED = { code: 201, message: '' };

export function refused(message: RegExp) {
  return { code: 429, message: expect.stringMatching(message) };
}
