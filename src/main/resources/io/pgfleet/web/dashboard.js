// Polls the node for the view that the address names, and says so when the figures grow old.
import { byId } from "./dom.js";
import { showFailure, showFigures, showHealth, showTrail } from "./heading.js";
import { ask, current, identity } from "./route.js";
import { View } from "./views.js";

const POLL_MS = 1000;
const TYPING_MS = 150;
/** Above a poll's pause and the second for which the node waits for the others. */
const STALE_MS = 4000;

const main = document.querySelector("main");
let view;
let shownIdentity;
let timer;
let turn = 0;
let answeredAt;
let failure;

function showAge() {
  const oldMs = answeredAt == null ? null : Date.now() - answeredAt;
  const stale = failure != null || oldMs > STALE_MS;
  document.body.classList.toggle("stale", stale);
  if (stale) showFailure(failure, oldMs);
}

async function poll() {
  const own = ++turn;
  const [data, error] = await ask(`dashboard?${current()}`).then((answer) => [answer], (thrown) => [null, thrown]);
  if (own !== turn) return;
  // A refused password is not tried again and again.
  if (error?.status !== 401) timer = setTimeout(poll, POLL_MS);
  failure = error;
  if (data) {
    answeredAt = Date.now();
    showHealth(data);
    showFigures(data);
    view.show(data);
  }
  showAge();
}

function pollIn(ms) {
  turn++;
  clearTimeout(timer);
  timer = setTimeout(poll, ms);
}

function navigate() {
  showTrail();
  if (identity() === shownIdentity) {
    view.follow();
    pollIn(TYPING_MS);
    return;
  }
  const first = view == null;
  view?.destroy();
  view = new View(main);
  shownIdentity = identity();
  if (!first) {
    scrollTo(0, 0);
    main.querySelector("[tabindex]")?.focus({ preventScroll: true });
  }
  pollIn(0);
}

addEventListener("hashchange", navigate);
// A command is selected when the keyboard reaches it, and so can be copied.
main.addEventListener("focusin", ({ target }) => target.matches(".command") && getSelection().selectAllChildren(target));
main.addEventListener("focusout", ({ target }) => target.matches(".command") && document.hasFocus() && getSelection().removeAllRanges());
// A browser slows the timers of a hidden page.
document.addEventListener("visibilitychange", () => document.hidden || pollIn(0));
byId("health").addEventListener("click", (event) => event.target.id === "login" && location.reload());
setInterval(() => document.hidden || showAge(), POLL_MS);
navigate();
