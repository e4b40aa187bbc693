// Plays many pods that each serve 1 MB of metrics, with the one that matters last. /lag/N sets its value.
import http from 'node:http';

const [port, network, pods] = process.argv.slice(2);
const filler = Buffer.from('kafka_log_size{topic="orders",partition="17"} 4096\n'.repeat(20_000));
let lag = 0;
for (let index = 0; index < Number(pods); index++) {
  const answer = ({ url }, response) => {
    if (url.startsWith('/lag/')) lag = Number(url.slice(5));
    response.write(filler);
    response.end(`lag ${index === 0 ? lag : 0}\n`);
  };
  http.createServer(answer).listen(Number(port), `${network}.${Math.floor(index / 200)}.${(index % 200) + 1}`);
}
process.stdout.write('listening\n');
