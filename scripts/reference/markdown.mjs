export function code(value) {
  return value === undefined ? '' : `\`${typeof value === 'string' && value ? value : JSON.stringify(value)}\``;
}

export function table(header, rows) {
  const line = (cells) => `| ${cells.map((cell = '') => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(line).join('\n');
}
