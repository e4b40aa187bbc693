import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/kube/proxy.js';

test.each([
  ['https://api.example.com', '', true],
  ['https://api.example.com', 'example.com', false],
  ['https://api.example.com', 'other, .EXAMPLE.com', false],
  ['https://example.com', '.example.com', true],
  ['https://badexample.com', 'example.com', true],
  ['https://api.example.com:6443', 'example.com:443', true],
  ['https://api.example.com:6443', 'example.com:6443', false],
  ['https://10.1.2.3', '10.0.0.0/8', false],
  ['https://11.1.2.3', '10.0.0.0/8,10.0.0.0/99', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', 'fd00::1', false],
  ['https://api.example.com', '*', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost', '', false],
  ['http://api.example.com', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (server, noProxy, is) => {
  expect(proxyFor(new URL(server), { https_proxy: 'proxy:3128', NO_PROXY: noProxy })).toBe(
    is ? 'http://proxy:3128' : undefined,
  );
});
