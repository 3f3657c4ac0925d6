// A stored kernel's page. The chosen registers, form and line are kept in its URL.

import { showDiff } from "./diff.js";
import { byId, withParameters } from "./dom.js";
import { explain } from "./explanation.js";

const parameters = new URLSearchParams(location.search);
const { explain: url, diff, ...commits } = byId("kernel").dataset;

explain(
  {
    url,
    remember: (view) => history.replaceState(null, "", withParameters(location.href, view)),
    loaded: ({ base }) => base && byId("diff").hidden && showDiff(diff, commits),
  },
  Object.fromEntries(["registers", "code", "line"].map((name) => [name, parameters.get(name)])),
);
