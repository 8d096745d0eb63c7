// Runs one Prebid.js auction against the URL given, and prints the winning bids.
import { buildSync } from "esbuild";
import { JSDOM } from "jsdom";

const bundle = buildSync({ entryPoints: ["page.js"], bundle: true, write: false }).outputFiles[0].text;
const { window } = new JSDOM("<div id='slot'></div>", { url: "http://plain.example/", runScripts: "outside-only" });
Object.assign(window, { fetch, Request, Headers, Response, AbortController });
window.eval(bundle);
console.log(JSON.stringify(await window.runAuction(process.argv[2])));
window.close();
