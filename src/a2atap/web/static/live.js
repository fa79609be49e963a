// The entry point of the live page.
import { connectToServer } from './core/server.js';
import { startShell } from './core/shell.js';

connectToServer();
startShell([]);
