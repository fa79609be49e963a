// The entry point of the live page.
import { connectToServer } from './core/server.js';
import { startShell } from './core/shell.js';
import { createWatchPage } from './watch/page.js';

connectToServer();
startShell([{ name: 'watch', title: 'Watch', create: createWatchPage }]);
