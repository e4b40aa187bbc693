// HTTPS_PROXY and NO_PROXY as Go reads them. Node's libraries know no CIDR ranges, which cluster users rely on.
import { BlockList, isIP } from 'node:net';

function isWithin(host: string, range: string): boolean {
  const [address = '', bits] = range.split('/');
  const family = isIP(host);
  const width = family === 4 ? 32 : 128;
  const prefix = Number(bits ?? width);
  if (!family || isIP(address) !== family || !Number.isInteger(prefix) || prefix < 0 || prefix > width) return false;
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, prefix, type);
  return list.check(host, type);
}

function excludes(entry: string, host: string, port: string): boolean {
  if (entry === '*' || isWithin(host, entry)) return true;
  const [, name = '', onlyPort = port] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return isWithin(host, name);
  const suffix = name.replace(/^\*/, '');
  return suffix.startsWith('.') ? host.endsWith(suffix) : host === name || host.endsWith(`.${name}`);
}

export function proxyFor(server: URL, environment: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => environment[name] || environment[name.toLowerCase()] || '';
  const isSecure = server.protocol === 'https:';
  const proxy = variable(isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const port = server.port || (isSecure ? '443' : '80');
  const entries = ['127.0.0.0/8', '::1', ...variable('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || entries.some((entry) => excludes(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
