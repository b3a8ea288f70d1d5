import { showDiff } from "./diff_page";
import { fill, h } from "./dom";
import { decode } from "./payload";
import { showReport } from "./report_page";

decode(document.getElementById("data")?.textContent ?? "")
  .then(([header, columns]) => {
    if (header.page === "diff") showDiff(header, columns);
    else showReport(header, columns);
  })
  .catch((error: unknown) => {
    const advice = "The file may be cut short, or the browser older than 2023.";
    fill(document.body, h("p", "empty", `Cannot show this report (${String(error)}). ${advice}`));
  });
