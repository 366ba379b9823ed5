// What the job is, how far it is, what failed and what to ask for next time.

function showIdentity(job) {
  const tone = job.state !== "finished" ? job.state : job.failed ? "failure" : "success";
  document.title = printable(`${job.state === "running" && job.total ? percent(job.done, job.total) : job.state} · ${job.dir} · Salvo`);
  show($("identity"),
    h("div.title", h("h1", job.dir), h("span.badge.state", {id: "state", "data-status": tone}, job.state)),
    h("p.faint", phrases(
      job.job_id && `job ${job.job_id}`, job.scheduler, job.host && `on ${job.host}`,
      job.started && `started ${dayAndClock(job.started)}`, job.open && isLive(job) && "open for more tasks")),
    job.campaign && h("p.faint", {id: "campaign"}, campaignText(job.campaign)),
    job.pool && h("p.faint", `Pool: ${job.pool}`));
}

const campaignText = ({batch_jobs: batchJobs, granted_core_hours: granted, held_core_hours: held}) => phrases(
  counted(batchJobs, "batch job"), `${duration(granted * 3600)} of core time granted`, granted > 0 && `${percent(held, granted)} held by tasks`);

function stateNotice(job) {
  if (job.state === "queued") return h("div.notice", `Queued: ${job.reason}.`);
  if (job.state === "stopping") {
    return h("div.notice", `Stopping: ${job.reason}.`, job.running > 0 && ` Waiting for ${counted(job.running, "task")} to end.`);
  }
  if (isSilent(job)) return h("div.notice", `${sentence(job.reason)} Running tasks and cores are as of ${clock(job.updated)}.`);
  if (job.state !== "stopped") return job.reason && h("div.notice", job.reason);
  if (!job.started) return h("div.notice", `Stopped: ${job.reason}. To start it, run or submit it as at first.`);
  return h("div.notice",
    h("span", `Stopped${job.reason ? ": " + job.reason : ""}. `, job.at_barrier ? "Mend the cause, then replay to carry on:" : "To carry on:"),
    shellCommand(job.carry_on),
    job.at_barrier && source.steers && h("button.primary", {on: ["replay", {}]}, "Replay"),
    job.where && h("span", job.where));
}

function showSummary(job) {
  const parts = [...FINAL_STATUSES, "running", "pending"].filter(status => job[status] > 0);
  const filterFor = status => status === "pending" ? "waiting" : status, listed = status => source.statuses.includes(filterFor(status));
  const legend = status => [h("i.key", {"data-status": status}), h("b", groupDigits(job[status])), " " + status];
  const count = status => listed(status)
    ? h("button.quiet", {id: "count-" + status, on: ["filter", {status: filterFor(status)}]}, legend(status))
    : h("span", {id: "count-" + status}, legend(status));
  show($("summary"),
    h("div.progress",
      h("p.headline", h("strong", job.state === "finished" && !job.total ? "100%" : percent(job.done, job.total)),
        h("span", {id: "done"}, `${groupDigits(job.done)} of ${job.counting ? "at least " : ""}${counted(job.total, "task")} done`)),
      h("div.bar", {role: "progressbar", "aria-labelledby": "done", "aria-valuemax": job.total, "aria-valuenow": job.done},
        parts.map(status => h("i", {"data-status": status, style: `flex-grow: ${job[status]}`}))),
      h("div.legend", parts.map(count), job.retrying > 0 && h("div", "of which", count("retrying")))),
    h("dl.figures", figures(job).map(([name, value, note]) => h("div", h("dt", name), h("dd", value), h("dd.faint", note)))));
}

function figures(job) {
  const {cores, attempts} = job, live = isLive(job);
  const walltime = (Date.parse(job.deadline) - Date.parse(job.updated)) / 1000;
  const used = cores.held_seconds > 0 && percent(cores.cpu_seconds, cores.held_seconds);
  const repeated = ["retried", "lost", "interrupted"].find(kind => attempts[kind] > 0);
  return [
    ["Rate", job.rate ? rate(job.rate) : "–", repeated ? `${groupDigits(attempts[repeated])} ${repeated}` : counted(attempts.total, "attempt")],
    live
      ? ["Time left", job.seconds_left ? roundDuration(Math.ceil(job.seconds_left)) : "–",
        !isSilent(job) && (walltime > 0 ? `walltime in ${duration(walltime)}` : `${duration(job.seconds)} so far`)]
      : ["Ran for", job.started ? duration(job.seconds) : "–", job.started && `until ${dayAndClock(job.updated)}`],
    live
      ? ["Cores busy", [brief(cores.busy), h("small", " / " + brief(cores.total))], used && `${used} CPU use`]
      : ["Core time", duration(cores.held_seconds), used && `${used} CPU use`],
    ["Peak memory", job.peak_rss ? size(job.peak_rss) : "–", "of one task"],
  ];
}

const GROUPS_FOLDED = 5;
let allGroups = false;

actions.unfold = () => {
  allGroups = !allGroups;
  showFailures(shown);
};

function showFailures(job) {
  const groups = job.failure_groups, listed = allGroups ? groups : groups.slice(0, GROUPS_FOLDED);
  const causes = groups.filter(group => group.status !== "skipped").length + (job.more_groups ?? 0), failed = job.failed - job.skipped;
  show($("failures"),
    h("h2", "Failures", h("small", phrases(
      failed > 0 && `${counted(failed, "task")}, ${counted(causes, "cause")}`, job.skipped > 0 && `${groupDigits(job.skipped)} skipped`))),
    groups.length + job.retrying > 0 ? h("ul.groups", listed.map(failureGroup), job.retrying > 0 && retryingGroup(job))
      : h("p.empty", job.state === "finished" ? "Every task succeeded." : "None so far."),
    groups.length > GROUPS_FOLDED && h("button.quiet", {on: ["unfold"], "aria-expanded": String(allGroups)},
      allGroups ? "Show fewer" : `Show ${groups.length - GROUPS_FOLDED} more`));
}

const retryingGroup = job => h("li", {id: "retrying"},
  h("b.count", brief(job.retrying)),
  h("div.cause", h("p", badge("retrying", "retrying"), " failed an attempt, and will get another")),
  h("div.buttons", source.statuses.includes("retrying") &&
    h("button", {on: ["filter", {status: "retrying"}], "aria-label": "List the tasks that are retrying"}, "List")));

function failureGroup(group) {
  const {example, message} = group;
  return h("li", {"data-key": group.key},
    h("b.count", {"data-tip": counted(group.count, "task")}, brief(group.count)),
    h("div.cause",
      h("p", badge(group.status, group.title), " ", h("code", message)),
      h("p.faint.clipped", group.count > 1 && "such as ", h("button.link", {on: ["open", {id: example.id}]}, `task ${example.id}`),
        example.host && ` on ${example.host}`, example.command && [": ", h("code", example.command)]),
      group.replay && !source.steers && shellCommand(group.replay)),
    h("div.buttons",
      h("button", {on: ["filter", {cause: group.key}], "aria-label": `List the tasks with ${group.title} ${message}`}, "List"),
      source.steers && group.status !== "skipped" && h("button", {
        on: ["replay", {cause: group.key}], disabled: !group.replay || !takesOrders(shown),
        "aria-label": `Replay the tasks with ${group.title} ${message}`,
      }, "Replay")));
}

function showAdvice(job) {
  const {output_cut: cut, dropped_bytes: dropped} = job.attempts;
  const advice = job.advice.concat(cut > 0
    ? {kind: "output", text: `${size(dropped)} was cut from the output of ${counted(cut, "attempt")}: --output-limit keeps more.`} : []);
  $("advice").hidden = !advice.length;
  show($("advice"), h("h2", "Advice"), h("dl.advice", advice.map(({kind, text}) => [h("dt", kind), h("dd", text)])));
}

function showLongest(job) {
  $("longest").hidden = !job.longest.length;
  show($("longest"), h("h2", "Running longest"), h("ul.longest", job.longest.slice(0, 5).map(task => h("li", {"data-key": task.id},
    h("b", duration(task.seconds)),
    h("span.clipped", {title: task.command}, h("span.faint", `${task.id} on ${task.host} `), h("code", task.name || task.command)),
    source.steers && !isSilent(job) &&
      h("button.quiet", {on: ["cancelTask", {id: task.id, command: task.command}], "aria-label": `Cancel task ${task.id}`}, "Cancel")))));
}
