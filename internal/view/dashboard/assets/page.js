// The page as a whole. The script that follows this one starts it with a source:
//
//   steers               whether the job can be steered from the page
//   statuses             that the table can be filtered by
//   tasksNote            says which tasks the table holds, if not all
//   tasks(filter, signal), detail(id, attempt)   give promises
//   downloadURL(task, stream), notices(job)      may be left out
//   secret               is kept with each entry of the tab's history, and not in its address

let source;
let shown; // the job, as last shown

function showJob(job) {
  shown = job;
  document.body.classList.add("ready");
  showIdentity(job);
  show($("notices"), stateNotice(job), source.notices?.(job));
  showSummary(job);
  showStages(job);
  showFailures(job);
  showAdvice(job);
  showWaiting(job);
  showLongest(job);
  showNodes(job);
  showCharts(job);
  showChips();
}

function start(from) {
  source = from;
  startTasks();
  loadDetail();
  new ResizeObserver(() => shown && showCharts(shown)).observe($("throughput"));
}
