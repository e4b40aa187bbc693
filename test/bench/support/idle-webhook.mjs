// A webhook that allows everything: the least that any webhook costs. Arguments: port, certificate, key.
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { json } from 'node:stream/consumers';

const [port, cert, key] = process.argv.slice(2);
https
  .createServer(
    { cert: readFileSync(cert), key: readFileSync(key), keepAliveTimeout: 120_000 },
    (request, response) => {
      void json(request).then(({ apiVersion, kind, request: { uid } }) => {
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ apiVersion, kind, response: { uid, allowed: true } }));
      });
    },
  )
  .listen(Number(port), '127.0.0.1', () => console.log('listening'));
