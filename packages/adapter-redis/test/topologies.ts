import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { vi } from 'vitest';
import { findProgram, freePort, type Server, startRedis } from '../../../test/servers/index.ts';
import { run } from '../../../test/servers/programs.ts';
import { startServer } from '../../../test/servers/server.ts';

const SLOTS = 16384;
const QUICK_SYNC = ['--repl-diskless-sync-delay', '0'];

export interface Node extends Server {
  /** A client for the test's own commands. */
  readonly admin: Redis;
}

export type Certificate = Awaited<ReturnType<typeof makeCertificate>>;

/** A self-signed certificate for the loopback address. */
export async function makeCertificate() {
  const folder = mkdtempSync(join(tmpdir(), 'ackord-tls-'));
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost';
  const names = 'subjectAltName=IP:127.0.0.1,DNS:localhost';
  await run(await findProgram('openssl'), [...request.split(' '), '-addext', names, '-out', cert, '-keyout', key]);
  return { cert, key, remove: () => rmSync(folder, { recursive: true }) };
}

function tlsArguments(port: number, tls?: Certificate): string[] {
  if (!tls) return [];
  const files = ['--tls-cert-file', tls.cert, '--tls-key-file', tls.key, '--tls-ca-cert-file', tls.cert];
  const switches = '--tls-auth-clients optional --tls-replication yes --tls-cluster yes'.split(' ');
  return ['--port', '0', '--tls-port', `${port}`, ...files, ...switches];
}

function withAdmin(server: Server, tls?: Certificate): Node {
  const secure = tls && { tls: { ca: readFileSync(tls.cert) } };
  const admin = new Redis({
    host: '127.0.0.1',
    port: server.port,
    retryStrategy: () => 50,
    disconnectTimeout: 0,
    ...secure,
  });
  admin.on('error', () => {});
  const stop = () => {
    admin.disconnect();
    return server.stop();
  };
  return Object.create(server, { admin: { value: admin }, stop: { value: stop } });
}

export async function startNode(args: string[] = [], tls?: Certificate): Promise<Node> {
  const port = tls && (await freePort());
  return withAdmin(await startRedis({ port, args: [...QUICK_SYNC, ...args, ...tlsArguments(port ?? 0, tls)] }), tls);
}

export function until(what: string, holds: () => Promise<unknown>): Promise<unknown> {
  const check = async () => {
    if (!(await holds())) throw new Error(`Waited in vain for ${what}`);
  };
  return vi.waitFor(check, { timeout: 50_000, interval: 50 });
}

const isInSync = async ({ admin }: Node) => (await admin.info('replication')).includes('master_link_status:up');
const hosts = (nodes: Node[]) => nodes.map(({ port }) => `127.0.0.1:${port}`).join(',');
const stopAll = (nodes: Node[]) => async () => void (await Promise.all(nodes.map((node) => node.stop())));

export async function startReplica(primary: Node, tls?: Certificate): Promise<Node> {
  const replica = await startNode(['--replicaof', '127.0.0.1', `${primary.port}`], tls);
  await until('the replica to sync', () => isInSync(replica));
  return replica;
}

/** Three primaries, and with `replicated` a replica of each. */
export async function startCluster({ replicated = false, tls }: { replicated?: boolean; tls?: Certificate } = {}) {
  const nodes: Node[] = [];
  for (let count = 0; count < (replicated ? 6 : 3); count++) {
    const busPort = await freePort();
    const timeout = replicated ? 2000 : 15_000;
    const args = `--cluster-enabled yes --cluster-port ${busPort} --cluster-node-timeout ${timeout}`;
    const node = await startNode(args.split(' '), tls);
    await node.admin.call('CLUSTER', 'SET-CONFIG-EPOCH', count + 1);
    const range = [count, count + 1].map((end) => Math.round((end * SLOTS) / 3));
    if (count < 3) await node.admin.call('CLUSTER', 'ADDSLOTSRANGE', range[0], range[1] - 1);
    for (const { admin } of nodes) await admin.call('CLUSTER', 'MEET', '127.0.0.1', node.port, busPort);
    nodes.push(node);
  }
  const [primaries, replicas] = [nodes.slice(0, 3), nodes.slice(3)];
  const everyNode = (holds: (node: Node) => Promise<boolean>) => async () =>
    (await Promise.all(nodes.map(holds))).every(Boolean);
  await until(
    'the cluster',
    everyNode(async ({ admin }) => (await admin.cluster('INFO')).includes('cluster_state:ok')),
  );
  for (const [index, { admin }] of replicas.entries()) await admin.cluster('REPLICATE', await idOf(primaries[index]));
  for (const replica of replicas) await until('a replica to sync', () => isInSync(replica));
  const knowsReplicas = async ({ admin }: Node) =>
    String(await admin.cluster('NODES')).split('slave').length > replicas.length;
  await until('every node to know the replicas', everyNode(knowsReplicas));
  return { url: `redis+cluster://${hosts(primaries)}`, primaries, replicas, stop: stopAll(nodes) };
}

export const idOf = async ({ admin }: Node) => String(await admin.cluster('MYID'));

/** A primary, its replicas, and three sentinels that know it as `main`. */
export async function startSentinels({ replicas: count = 1, tls }: { replicas?: number; tls?: Certificate } = {}) {
  const primary = await startNode([], tls);
  const replicas = await Promise.all(Array.from({ length: count }, () => startReplica(primary, tls)));
  const program = await findProgram('redis-server');
  const sentinels: Node[] = [];
  while (sentinels.length < 3) {
    const folder = mkdtempSync(join(tmpdir(), 'ackord-sentinel-'));
    const file = join(folder, 'sentinel.conf');
    const settings = [
      `monitor main 127.0.0.1 ${primary.port} 2`,
      'down-after-milliseconds main 1500',
      'failover-timeout main 4000',
    ];
    writeFileSync(file, settings.map((line) => `sentinel ${line}\n`).join(''));
    const server = await startServer({
      program,
      folder,
      args: (port) => [file, '--sentinel', '--bind', '127.0.0.1', '--port', `${port}`, ...tlsArguments(port, tls)],
      url: (port) => `redis://127.0.0.1:${port}`,
      readyLine: /\+monitor/,
      shutdownSignal: 'SIGTERM',
      quitSignal: 'SIGKILL',
    });
    sentinels.push(withAdmin(server, tls));
  }
  const url = `redis+sentinel://${hosts(sentinels)}/main`;
  return { url, primary, replicas, sentinels, stop: stopAll([...sentinels, primary, ...replicas]) };
}
