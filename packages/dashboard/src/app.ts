import { readFileSync } from 'node:fs';
import {
  type Client,
  checkChoice,
  checkOptions,
  describeError,
  hidePasswords,
  LimitError,
  type Queue,
  UnsupportedError,
  UsageError,
} from '@ackord/core';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { html } from 'hono/html';
import { secureHeaders } from 'hono/secure-headers';
import { link, type Markup } from './format.ts';
import { knownHostsOnly, sameSiteOnly, Token } from './guards.ts';
import { Monitor, promptly } from './monitor.ts';
import { deadGroupLetters, deadGroups } from './pages/dead.ts';
import { page, STATES, signIn } from './pages/layout.ts';
import { findMessage, messagePage } from './pages/message.ts';
import { liveQueues, overviewPage } from './pages/overview.ts';
import { liveQueue, messageList, type QueueView, queuePage } from './pages/queue.ts';
import { schedulesPage } from './pages/schedules.ts';
import { Redrives } from './redrives.ts';

/** Options of {@link dashboard}. It needs `token` or `authorize`, as it cannot tell who can reach your server. */
export interface DashboardOptions {
  /** What visitors must give, in its sign-in form or as `Authorization: Bearer`. */
  readonly token?: string | undefined;
  /** Your own check of each request. */
  readonly authorize?: ((request: Request) => boolean | Promise<boolean>) | undefined;
  /** The host names that it answers to, besides loopback ones. */
  readonly hosts?: readonly string[] | undefined;
  /** Where it is mounted, such as `/admin/queues`. */
  readonly basePath?: string | undefined;
  /** Offers no pause and no redrive. */
  readonly readOnly?: boolean | undefined;
  /** Opens a queue by name, for those that have an `errorQueue`. Default `client.queue`. */
  readonly queue?: ((name: string) => Queue) | undefined;
}

const ASSETS = { 'style.css': 'text/css', 'live.js': 'text/javascript', 'icon.svg': 'image/svg+xml' };
const SELF = ["'self'"];
const NONE = ["'none'"];
const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  // With no referrer at all, a browser would also hide the Origin of our own forms.
  referrerPolicy: 'same-origin',
  // That is for whoever owns the host to decide.
  strictTransportSecurity: false,
});

/** The dashboard as a fetch-style handler, to mount in an application. */
export function dashboard(client: Client, options: DashboardOptions = {}): (request: Request) => Promise<Response> {
  checkOptions(options, ['token', 'authorize', 'hosts', 'basePath', 'readOnly', 'queue'], 'dashboard');
  const base = (options.basePath ?? '').replace(/\/$/, '');
  if (!/^(\/[\w.~-]+)*$/.test(base)) throw new UsageError('basePath must be a path, such as /admin/queues');
  const app = new Hono();
  app.use(HEADERS, knownHostsOnly(options.hosts ?? []), sameSiteOnly, async (context, next) => {
    context.header('cache-control', 'no-store');
    await next();
  });
  if (base) app.get(base, (context) => context.redirect(`${base}/`));
  for (const [name, type] of Object.entries(ASSETS)) {
    const content = readFileSync(new URL(`../assets/${name}`, import.meta.url), 'utf8');
    app.get(`${base}/${name}`, (context) => context.body(content, 200, { 'content-type': `${type}; charset=utf-8` }));
  }
  addSignIn(app, base, options);
  addPages(app, base, client, options);
  app.onError((error, context) => {
    const isMistake = [UsageError, LimitError, UnsupportedError].some((type) => error instanceof type);
    const [text, status] = [hidePasswords(describeError(error)), isMistake ? 400 : 503] as const;
    if (context.req.path.startsWith(`${base}/live-`)) return context.text(text, status);
    return context.html(page('Error', html`<p class="notice failed">${text}</p>`, client.backend), status);
  });
  return async (request) => app.fetch(request);
}

/** Nothing added after this is served to a stranger. */
function addSignIn(app: Hono, base: string, { token: secret, authorize }: DashboardOptions): void {
  if (secret !== undefined && (typeof secret !== 'string' || secret === ''))
    throw new UsageError('token must not be empty');
  if (!secret && !authorize) throw new UsageError('A mounted dashboard needs a token, or an authorize function');
  const token = secret === undefined ? undefined : new Token(secret);
  const refuse = (context: Context, hasFailed: boolean) =>
    token ? context.html(page('Sign in', signIn(hasFailed)), 401) : context.text('You are not authorized.', 401);
  const tooLarge = (context: Context) => context.text('That is too long to be the token.', 413);
  app.post(`${base}/sign-in`, bodyLimit({ maxSize: 8192, onError: tooLarge }), async (context) => {
    const given = new URLSearchParams(await context.req.text()).get('token') ?? '';
    return token?.signIn(context, given, `${base}/`) ? context.redirect('./', 303) : refuse(context, true);
  });
  app.use(async (context, next) => {
    const isAdmitted = token?.admits(context) || (await authorize?.(context.req.raw)) === true;
    return isAdmitted ? next() : refuse(context, false);
  });
}

function addPages(app: Hono, base: string, client: Client, options: DashboardOptions): void {
  const { readOnly = false, queue: queueOf = (name) => client.queue(name) } = options;
  const monitor = new Monitor(client, queueOf);
  const redrives = new Redrives();
  const viewOf = async (name: string): Promise<QueueView> => {
    return { queue: queueOf(name), watched: await monitor.watch(name), notice: redrives.noticeOf(name), readOnly };
  };
  type Query = Partial<Record<string, string>>;
  const get = (path: string, draw: (query: Query) => Promise<Markup>) =>
    app.get(`${base}/${path}`, async (context) => context.html(await draw(context.req.query())));
  const framed = (title: string, content: Markup) => page(title, content, client.backend);

  get('', async ({ filter = '' }) => framed('Queues', await overviewPage(monitor, filter)));
  get('live-queues', ({ filter = '' }) => liveQueues(monitor, filter));
  get('live-queue', async ({ name = '' }) => liveQueue(await viewOf(name)));
  get('schedules', async () => framed('Schedules', await schedulesPage(client)));
  get('queue', async ({ name = '', state: given = 'ready', cursor, group, all }) => {
    const state = checkChoice(given as (typeof STATES)[number], 'state', STATES);
    const view = await viewOf(name);
    const letters = () => (group === undefined ? deadGroups(view, all === 'yes') : deadGroupLetters(view.queue, group));
    return framed(
      name,
      queuePage(view, state, await (state === 'dead' ? letters() : messageList(view.queue, state, cursor))),
    );
  });
  get('message', async ({ name = '', id = '', dead }) => {
    const message = await findMessage(queueOf(name), id, dead === 'yes');
    return framed(name, messagePage(name, message, dead === 'yes' && !readOnly));
  });

  const post = (path: string, change: (queue: Queue, query: Query) => Promise<void>, state?: string) =>
    app.post(`${base}/${path}`, async (context) => {
      if (readOnly) return context.text('This dashboard is read-only.', 403);
      const { name = '', ...query } = context.req.query();
      await change(queueOf(name), query);
      await monitor.watch(name, true);
      return context.redirect(link('queue', { name, state }), 303);
    });
  post('pause', (queue) => promptly(queue.pause()));
  post('resume', (queue) => promptly(queue.resume()));
  const redrive = async (queue: Queue, query: Query) => {
    if (!(await redrives.start(queue, query))) throw new UsageError(`A redrive of ${queue.name} is still running`);
  };
  post('redrive', redrive, 'dead');
}
