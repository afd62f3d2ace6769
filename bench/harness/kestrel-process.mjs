// The bundled Kestrel server, with its data in the current folder.
import { importProduct } from './product.mjs';

const { port, syncs } = JSON.parse(process.argv[2]);
const { startKestrelServer } = await importProduct('ackord/kestrel-server');
await startKestrelServer({ port, data: 'data', defaults: syncs ? {} : { syncJournal: 'never' } });
// Exiting, unlike dying of the signal, writes a CPU profile if one was asked for.
process.once('SIGTERM', () => process.exit(0));
console.log('listening');
