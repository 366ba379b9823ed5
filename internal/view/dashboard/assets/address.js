// What the user has chosen to look at. It is kept after the # of the address, so that it
// survives a reload, follows Back and Forward, and can be passed on.

const NO_FILTER = {search: "", status: "", cause: "", host: "", stage: "", offset: 0};
const NO_TASK = {task: 0, attempt: 0}; // attempt 0 is the last

let view = readAddress();

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries({...NO_FILTER, ...NO_TASK}).map(([name, none]) =>
    [name, none === "" ? given.get(name) ?? "" : Math.max(0, parseInt(given.get(name)) || 0)]));
}

const filterOf = ({task, attempt, ...filter}) => filter;

// go changes the view. With inPlace, Back does not return to the one before.
function go(changes, inPlace = false) {
  const hash = String(new URLSearchParams(Object.entries({...view, ...changes}).filter(([, value]) => value)));
  const address = location.href.split("#")[0] + (hash && "#" + hash);
  history[inPlace || address === location.href ? "replaceState" : "pushState"](source.secret, "", address);
  followAddress();
}

function followAddress() {
  const before = view;
  view = readAddress();
  if (JSON.stringify(filterOf(view)) !== JSON.stringify(filterOf(before))) applyFilter();
  if (view.task !== before.task || view.attempt !== before.attempt) loadDetail();
}

addEventListener("popstate", () => {
  history.replaceState(source.secret, "");
  followAddress();
});
