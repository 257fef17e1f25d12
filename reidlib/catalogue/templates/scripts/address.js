// The view lives in the address, after "#", and nowhere else. So reload, Back and a link all agree.

import { history } from "dom";

const parameters = () => new URLSearchParams(location.hash.slice(1));

export let view = Object.fromEntries(parameters());
addEventListener("popstate", () => {
  view = Object.fromEntries(parameters());
});

/** Change some parts of the view; an empty value drops its part. With `replace`, Back skips the view that is left. */
export function go(changes, { replace = false } = {}) {
  const next = parameters();
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") next.delete(name);
    else next.set(name, value);
  }
  if (String(next) === String(parameters())) return;
  if (replace) history.replaceState(null, "", `#${next}`);
  else history.pushState(null, "", `#${next}`);
  dispatchEvent(new Event("popstate"));
}
