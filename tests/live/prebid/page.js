// A publisher's page: Prebid.js, with the least adapter that speaks OpenRTB.
import pbjs from "prebid.js";
import { ortbConverter } from "./node_modules/prebid.js/dist/src/libraries/ortbConverter/converter.js";
import { registerBidder } from "./node_modules/prebid.js/dist/src/src/adapters/bidderFactory.js";

const converter = ortbConverter({ context: { netRevenue: true, ttl: 30 } });

window.runAuction = async (url) => {
  registerBidder({
    code: "bidwell",
    supportedMediaTypes: ["banner", "video"],
    isBidRequestValid: () => true,
    buildRequests: (bidRequests, bidderRequest) => ({
      method: "POST",
      url,
      data: converter.toORTB({ bidRequests, bidderRequest }),
    }),
    interpretResponse: (response, request) => converter.fromORTB({ response: response.body, request: request.data }),
  });
  pbjs.processQueue();
  pbjs.setConfig({ cache: { allowVastXmlOnly: true }, ortb2: { site: { domain: "page.example" } } });
  const bids = [{ bidder: "bidwell" }];
  const video = { context: "instream", playerSize: [640, 360], mimes: ["video/mp4"], protocols: [2, 3] };
  const adUnits = [
    { code: "slot", mediaTypes: { banner: { sizes: [[300, 250]] } }, bids },
    { code: "player", mediaTypes: { video }, bids },
  ];
  await pbjs.requestBids({ adUnits, timeout: 20000 });
  const winners = pbjs.getHighestCpmBids();
  const frame = document.body.appendChild(document.createElement("iframe"));
  pbjs.renderAd(frame.contentDocument, winners.find((bid) => bid.mediaType === "banner").adId);
  return JSON.parse(JSON.stringify(winners));
};
