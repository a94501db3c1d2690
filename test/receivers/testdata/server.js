// A receiver for node_test.go. Usage: node server.js MODE PORT CERT_FILE KEY_FILE
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');

const [mode, port, certFile, keyFile] = process.argv.slice(2);
const tlsOptions = { cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile) };

function respond(request, response) {
  request.resume().on('end', () => response.end(`HTTP/${request.httpVersion}`));
}

// Renegotiates once on each connection after the request has arrived, as IIS does to request a client certificate.
function renegotiateAndRespond(request, response) {
  request.resume().on('end', () => {
    if (request.socket.hasRenegotiated) return response.end('renegotiated');
    request.socket.hasRenegotiated = true;
    request.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, (error) => response.end(error ? 'failed' : 'renegotiated'));
  });
}

const servers = {
  http: () => Object.assign(http.createServer(respond), { maxRequestsPerSocket: 5 }),
  https: () => https.createServer(tlsOptions, respond),
  renegotiation: () => https.createServer({ ...tlsOptions, maxVersion: 'TLSv1.2' }, renegotiateAndRespond),
  // Without allowHTTP1 it supports only HTTP/2. It sends a graceful GOAWAY after every fifth request of a session.
  http2: () => http2.createSecureServer({ ...tlsOptions, settings: { maxConcurrentStreams: 4 } }, respond).on('session', (session) => {
    let requestCount = 0;
    session.on('stream', (stream) => ++requestCount === 5 && stream.on('close', () => session.close()));
  }),
};
servers[mode]().listen(Number(port), '127.0.0.1');
