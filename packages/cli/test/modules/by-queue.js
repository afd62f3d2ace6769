import handlers from './handlers.js';

// An application's own handles must not keep the command from ending.
setInterval(() => {}, 1000);

export default { q: handlers, other: () => {} };
export const options = { upgrade: ({ body }) => ({ body: body === 'old' ? 'new' : body }) };
