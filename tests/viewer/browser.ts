import { existsSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import playwright, { type Browser, type BrowserType } from "playwright-core";

function onPath(...names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = names
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!found) throw new Error(`there is no ${names[0]} on the PATH`);
  return found;
}

/** Starts the Chromium on the PATH, with its own traffic turned off. */
export function launch(): Promise<Browser> {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  return playwright.chromium.launch({
    executablePath: onPath("chromium", "chromium-browser"),
    args,
  });
}

/** The same for Firefox, over WebDriver BiDi. No setting stops all of its traffic. */
export function launchFirefox(): Promise<Browser> {
  if (Object.keys(networkInterfaces()).some((name) => name !== "lo"))
    throw new Error("run Firefox in a network namespace that has only loopback");
  // Playwright's `firefox` needs a patched build. This one, which it has no type for, takes any.
  const { _bidiFirefox } = playwright as unknown as { _bidiFirefox: BrowserType };
  return _bidiFirefox.launch({
    executablePath: onPath("firefox-esr", "firefox"),
    env: { ...process.env, TZ: "UTC" },
    firefoxUserPrefs: {
      "network.dns.disabled": true,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "services.settings.server": "data:,",
      "datareporting.policy.dataSubmissionEnabled": false,
    },
  });
}
