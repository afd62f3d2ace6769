import { createServer, type IncomingMessage, type Server } from 'node:http';
import { isPassword } from './password.ts';
import type { ServerContext } from './protocol/session.ts';
import { queueNames, queueStats, serverStats } from './stats.ts';

/** Fields that go up and down, with the names that Kestrel's admin port gives them. The rest are counters. */
const SERVER_GAUGES: Record<string, string> = {
  uptime: 'uptime',
  curr_items: 'items',
  bytes: 'bytes',
  curr_connections: 'connections',
  reserved_memory_ratio: 'reserved_memory_ratio',
};
const QUEUE_GAUGES: Record<string, string> = {
  items: 'items',
  bytes: 'bytes',
  mem_items: 'mem_items',
  mem_bytes: 'mem_bytes',
  age: 'age_msec',
  waiters: 'waiters',
  open_transactions: 'open_transactions',
};

/** The admin port. It only reports, and it wants the server's password, if there is one, by HTTP Basic. */
export function createAdminServer(context: ServerContext): Server {
  return createServer((request, response) => {
    if (!isPassword(context.password, passwordOf(request))) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="kestrel"' }).end();
    } else if (request.url?.split('?')[0] !== '/stats.json') {
      response.writeHead(404).end();
    } else if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.writeHead(405, { allow: 'GET, HEAD' }).end();
    } else {
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(report(context)));
    }
  });
}

function passwordOf(request: IncomingMessage): Buffer {
  const [, encoded = ''] = /^Basic (.+)$/i.exec(request.headers.authorization ?? '') ?? [];
  const credentials = Buffer.from(encoded, 'base64');
  return credentials.subarray(credentials.indexOf(':') + 1);
}

function report({ queues, status }: ServerContext) {
  const counters: Record<string, number> = {};
  const gauges: Record<string, number> = {};
  const { version, time: _time, ...totals } = serverStats(queues);
  for (const [field, value] of Object.entries(totals)) {
    const gauge = SERVER_GAUGES[field];
    (gauge ? gauges : counters)[gauge ?? field] = Number(value);
  }
  for (const name of queueNames(queues)) {
    const { logsize: _logsize, children: _children, ...fields } = queueStats(queues, name);
    for (const [field, value] of Object.entries(fields)) {
      const gauge = QUEUE_GAUGES[field];
      (gauge ? gauges : counters)[`q/${name}/${gauge ?? field}`] = Number(value);
    }
    const journal = queues.byName.get(name)?.journal;
    if (journal) gauges[`q/${name}/journal_size`] = journal.totalSize;
  }
  return { counters, gauges, labels: { version, status: status.name }, metrics: {} };
}
