// The source of the live page: salvo web, asked once a second.

const POLL_MS = 1000;

// The address is left with a token that cannot steer, so that it is safe to pass on. The
// one that can is kept in the tab's history, where a reload finds it.
const viewToken = JSON.parse($("data").textContent), givenToken = new URLSearchParams(location.search).get("token");
const token = givenToken === viewToken && history.state?.viewToken === viewToken ? history.state.token : givenToken;
history.replaceState({token, viewToken}, "", `?token=${viewToken}${location.hash}`);

function apiURL(path, parameters = {}) {
  return `api/${path}?` + new URLSearchParams([["token", token], ...Object.entries(parameters).filter(([, value]) => value)]);
}

async function api(path, parameters, options) {
  const response = await fetch(apiURL(path, parameters), options).catch(() => {
    throw new Error("salvo web does not answer. Is it still running, and is the ssh tunnel up?");
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error((await response.text()).trim()), {status: response.status});
}

let listedAt = ""; // how the task log stood when the table was last loaded
let pollTimer, polls = 0, tableInSight = false;

async function poll() {
  clearTimeout(pollTimer);
  const turn = ++polls, began = performance.now();
  const answer = await api("status", {}, {signal: AbortSignal.timeout(60_000)}).then(job => ({job}), error => ({error}));
  if (turn !== polls) return;
  // A job that is slow to read, and a tab that nobody looks at, are asked less often.
  pollTimer = setTimeout(poll, document.hidden ? 15 * POLL_MS : Math.max(POLL_MS, 3 * Math.min(performance.now() - began, 5000)));
  const {job, error} = answer;
  $("offline").hidden = !error;
  document.body.classList.toggle("stale", !!error);
  if (error) {
    listedAt = "";
    return show($("offline"), `${error.message} Trying again.`);
  }
  showJob(job);
  showControls(job);
  dispatchEvent(new Event("polled"));
  const logStands = [job.attempts.total, job.done, job.total, job.started, job.state, job.running].join();
  // Tasks that run or wait change without a row. They are asked about only while someone can see them.
  const changed = logStands !== listedAt, moves = isLive(job) && !document.hidden;
  const followed = (changed || moves) && refreshDetail();
  if ((changed || moves && tableInSight) && refreshTasks() && followed) listedAt = logStands;
}

start({
  steers: token !== viewToken,
  secret: history.state,
  statuses: ["running", "waiting", "failed", "retrying", ...FINAL_STATUSES, "interrupted", "lost"],
  tasks: (filter, signal) => api("tasks", filter, {signal}),
  detail: (id, attempt) => api(`tasks/${id}`, {attempt}),
  downloadURL: ({id, attempt}, stream) => apiURL(`tasks/${id}/${stream}`, {attempt}),
  notices: ({here}) => [
    here.running && h("p.notice", {id: "here"}, `A replay runs on this host, ${here.host}. It stops if salvo web ends.`),
    here.error && h("p.notice.bad", sentence(here.error)),
  ],
});

new IntersectionObserver(entries => tableInSight = entries.at(-1).isIntersecting).observe($("tasks"));
document.addEventListener("visibilitychange", () => document.hidden || poll());
poll();
