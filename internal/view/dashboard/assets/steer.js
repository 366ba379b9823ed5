// The buttons that change a job, and the questions that they ask first.

// An invalid task stays so, and a skipped one runs once the task above it is mended.
const replayable = job => job.failed - job.invalid - job.skipped;

function showControls(job) {
  const paused = job.state === "paused", stopping = job.state === "stopping", live = isLive(job);
  show($("controls"),
    !source.steers && h("span.faint", {id: "view-only"}, "View only"),
    h("button", {id: "link", on: ["link"]}, "Copy link"),
    source.steers && [
      h("button", {id: "pause", on: ["pause", paused ? "unpause" : "pause"], hidden: !live || !takesOrders(job)}, paused ? "Unpause" : "Pause"),
      h("button.danger", {id: "cancel", on: ["cancelJob"], hidden: !live && job.state !== "queued"}, stopping ? "End tasks" : "Cancel job"),
      h("button.primary", {id: "replay", on: ["replay", {}], hidden: !replayable(job) || !takesOrders(job)}, "Replay failed"),
    ]);
}

actions.link = async () => toast(`${await copy(location.href) ? "Copied." : "Copy the address from the browser."} It shows this view, and cannot steer the job.`);

const steer = order => api("steer", {}, {method: "POST", body: JSON.stringify(order)}).finally(poll);

// ask opens a dialog. On agreement it passes the fields to act, and shows what
// that returns as a message; if act fails, the dialog stays open with the error.
function ask({title, body, agree, danger, act}) {
  const dialog = $("ask"), failure = h("p.notice.bad", {role: "alert", hidden: true});
  const submit = h(danger ? "button.danger" : "button.primary", {id: "agree", autofocus: !danger}, agree);
  const form = h("form.sheet", h("h2", {id: "ask-title"}, title), body, failure,
    h("div.buttons.end", h("button", {id: "back", type: "button", on: ["close"], autofocus: danger}, "Go back"), submit));
  form.addEventListener("input", () => failure.hidden = true);
  form.addEventListener("submit", async event => {
    event.preventDefault();
    failure.hidden = submit.disabled = true;
    try {
      toast(await act(Object.fromEntries(new FormData(form))));
      if (form.isConnected) dialog.close();
    } catch (error) {
      if (!dialog.open || !form.isConnected) return toast(sentence(error.message));
      show(failure, sentence(error.message));
      failure.hidden = submit.disabled = false;
    }
  });
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
}

let pausing = false;

actions.pause = async verb => {
  if (pausing) return;
  pausing = true;
  const done = verb === "pause" ? "Paused: running tasks finish, and no more start." : "Tasks start again.";
  toast(await steer({verb}).then(() => done, error => sentence(error.message)));
  pausing = false;
};

actions.cancelJob = () => {
  const stopping = shown.state === "stopping";
  ask({
    title: stopping ? "End the running tasks?" : "Cancel the job?", agree: stopping ? "End tasks" : "Cancel job", danger: true,
    body: [
      h("p", stopping ? "They are told to end, and are killed once their grace is over." : "The job stops.",
        " Any batch jobs that salvo submit made for it are removed. Running it again carries on from there."),
      isLive(shown) && takesOrders(shown) && h("label.check", h("input", {type: "checkbox", name: "drain"}), "Let running tasks finish first"),
    ],
    // The answer comes once the tasks have ended, and the dialog does not wait for that.
    act: ({drain}) => new Promise((resolve, reject) => {
      const watch = new AbortController();
      addEventListener("polled", () => shown.state === "stopping" && resolve("The job is stopping."), {signal: watch.signal});
      steer({verb: "cancel", drain: !!drain}).then(({message}) => {
        resolve(sentence(message));
        toast(sentence(message));
      }, error => {
        reject(error);
        if (!$("ask").open) toast(sentence(error.message));
      }).finally(() => watch.abort());
    }),
  });
};

actions.cancelTask = task => ask({
  title: `Cancel task ${task.id}?`, agree: "Cancel task", danger: true,
  body: [h("pre", task.command), h("p", "It is ended and recorded as cancelled. The job goes on.")],
  act: () => steer({verb: "cancel", id: task.id}).then(() => `Task ${task.id} is being cancelled.`),
});

const CONFLICT = 409;

actions.replay = ({id, cause, force}) => {
  const group = shown.failure_groups.find(group => group.key === cause), submit = !isLive(shown) && shown.here.in_queue, here = !isLive(shown) && !submit;
  const what = id ? `task ${id}` : counted(group?.count ?? replayable(shown), "failed task");
  const suggested = {maxtime: group?.raise_maxtime, memory: group?.raise_memory};
  const field = (name, label, example) => h("label", label, h("input", {
    name, value: suggested[name] ?? "", placeholder: "as before", title: "such as " + example, autocomplete: "off",
  }));
  ask({
    title: force ? `Run ${what} again?` : `Replay ${what}?`, agree: here ? `Run on ${shown.here.host}` : submit ? "Submit" : "Replay",
    body: [
      group && h("p", badge(group.status, group.title), " ", h("code", group.message)),
      here ? h("p.notice", `The job is not running, so the replay runs on this host, ${shown.here.host}. `,
        "If that is a login node, use salvo submit --replay instead.")
        : h("p", submit ? "The replay is submitted as a batch job, with the request of the job's last submission." : "The job's own workers run the new attempts."),
      shown.at_barrier && h("p", "Once all before the barrier check have succeeded, the rest of the job runs too."),
      h("div.fields", field("maxtime", "Time limit", "90 or 2h30m"), field("memory", "Memory", "4G"), field("cores", "Cores", "8")),
      h("p.faint", "What depends on a replayed task, or stands behind a later barrier, runs again too."),
      h("label.check", h("input", {type: "checkbox", name: "keep"}), "Keep the results of those that have run"),
    ],
    async act({keep, ...limits}) {
      const answer = await steer({verb: "replay", id, cause, here, submit, force, keep_results: !!keep, ...limits}).catch(error => {
        throw error.status === CONFLICT ? new Error("The job has just ended. Go back and replay again, to start it anew") : error;
      });
      $("detail").close();
      return replayMessage(answer, keep);
    },
  });
};

function replayMessage({tasks, invalid, stale, here, batch_job}, keep) {
  return [
    tasks ? `Replaying ${counted(tasks, "task")}${here ? " on " + shown.here.host : batch_job ? " in batch job " + batch_job : ""}.` : "Nothing was left to replay.",
    stale && (keep ? `Kept, though now stale: ${counted(stale, "result")}.` : `That makes ${counted(stale, "result")} stale, which will be made anew.`),
    invalid && `Invalid ones stay invalid: ${groupDigits(invalid)}.`,
  ].filter(Boolean).join(" ");
}
