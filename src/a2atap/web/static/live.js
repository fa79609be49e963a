// The entry point of the live page.
import { createBreakPage } from './break/page.js';
import { createHeldBadge, createHeldNotice } from './break/state.js';
import { createChatPage } from './chat/page.js';
import { RESEND_ACTION } from './chat/resend.js';
import { createCheckPage } from './check/page.js';
import { connectToServer } from './core/server.js';
import { startShell } from './core/shell.js';
import { CHAT_ACTION } from './detail/actions.js';
import { RUN_ACTIONS } from './runs/actions.js';
import { createRunsPage } from './runs/page.js';
import { createScenariosPage } from './scenarios/page.js';
import { createWatchPage } from './watch/page.js';

connectToServer();
startShell([
  { name: 'watch', title: 'Watch', create: () => createWatchPage([RESEND_ACTION, CHAT_ACTION], RUN_ACTIONS) },
  { name: 'chat', title: 'Chat', create: createChatPage },
  { name: 'break', title: 'Break', create: createBreakPage, badge: createHeldBadge, notice: createHeldNotice },
  { name: 'check', title: 'Check', create: createCheckPage },
  { name: 'scenarios', title: 'Scenarios', create: createScenariosPage },
  { name: 'runs', title: 'Runs', create: createRunsPage },
]);
