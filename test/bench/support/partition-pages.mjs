// Plays 100 brokers that list 100,000 partitions of three copies, each in a different zone.
import http from 'node:http';

const [port, network] = process.argv.slice(2);
const pages = Array.from({ length: 100 }, () => []);
for (let group = 0; group < 100_000; group++) {
  const picks = [group, Math.floor(group / 33), Math.floor(group / 1089)];
  for (const [zone, pick] of picks.entries())
    pages[(pick % 33) * 3 + zone].push(`log_size{topic="orders-${group >> 6}",partition="${group % 64}"} 4096\n`);
}
for (const [index, lines] of pages.entries()) {
  const page = Buffer.from(lines.join(''));
  http.createServer((_request, response) => response.end(page)).listen(Number(port), `${network}.0.${index + 1}`);
}
process.stdout.write('listening\n');
