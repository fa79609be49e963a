// The entry point of the HTML export.
import { startShell } from './core/shell.js';
import { useEmbeddedData } from './export/backend.js';
import { createWatchPage } from './watch/page.js';

useEmbeddedData();
startShell([{ name: 'watch', title: 'Watch', create: () => createWatchPage() }]);
