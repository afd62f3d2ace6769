export { connectConfig, consumeOptions } from './apply.ts';
export { type LoadOptions, loadConfig } from './load.ts';
export { type Config, type ConfigInput, defineConfig, type QueueConfig } from './shape.ts';
