// The handler that runs in child processes. Their parent counts what they finish.
export default async function handle() {}
