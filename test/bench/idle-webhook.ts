// An admission webhook that admits everything, unchanged or with the JSON Patch in PATCH. It takes the service's three flags.
import fs from 'node:fs';
import https from 'node:https';

const [, address, , certFile, , keyFile] = process.argv.slice(2);
const [host, port] = address.split(':');
const options = { cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile), keepAliveTimeout: 120_000 };
const patch = process.env.PATCH && { patchType: 'JSONPatch', patch: btoa(process.env.PATCH) };

https
  .createServer(options, (request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const { apiVersion, kind, request: review } = JSON.parse(Buffer.concat(chunks).toString());
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ apiVersion, kind, response: { uid: review.uid, allowed: true, ...patch } }),
      );
    });
  })
  .listen(Number(port), host, () => console.log('listening'));
