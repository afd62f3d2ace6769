import { defineMessage } from '@ackord/core';

export default [
  defineMessage('job').handler(async ({ body }) => {
    const released = body === 'wait' && new Promise((resolve) => process.once('SIGUSR2', resolve));
    console.log(`started ${body} in ${process.pid}`);
    if (body === 'crash') process.exit(3);
    await released;
  }),
];
