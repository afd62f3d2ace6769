export { type HandlerRun, type RunOptions, runHandler } from './run-handler.ts';
export { type TestClient, type TestClientOptions, testClient } from './test-client.ts';
