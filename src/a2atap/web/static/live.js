// The entry point of the live page.
import { connectToServer } from './core/server.js';
import { startShell } from './core/shell.js';
import { RUN_ACTIONS } from './runs/actions.js';
import { createRunsPage } from './runs/page.js';
import { createWatchPage } from './watch/page.js';

connectToServer();
startShell([
  { name: 'watch', title: 'Watch', create: () => createWatchPage([], RUN_ACTIONS) },
  { name: 'runs', title: 'Runs', create: createRunsPage },
]);
