export { type DashboardOptions, dashboard } from './app.ts';
export { type DashboardServer, type ServeOptions, serveDashboard } from './serve.ts';
