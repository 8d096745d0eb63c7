// A publisher's page: Prebid.js, with the least adapter that speaks OpenRTB.
import pbjs from "prebid.js";
import { ortbConverter } from "./node_modules/prebid.js/dist/src/libraries/ortbConverter/converter.js";
import { registerBidder } from "./node_modules/prebid.js/dist/src/src/adapters/bidderFactory.js";

const converter = ortbConverter({ context: { netRevenue: true, ttl: 30 } });

window.runAuction = (url) => {
  registerBidder({
    code: "bidwell",
    isBidRequestValid: () => true,
    buildRequests: (bidRequests, bidderRequest) => ({
      method: "POST",
      url,
      data: converter.toORTB({ bidRequests, bidderRequest }),
    }),
    interpretResponse: (response, request) => converter.fromORTB({ response: response.body, request: request.data }),
  });
  pbjs.processQueue();
  const slot = { code: "slot", mediaTypes: { banner: { sizes: [[300, 250]] } }, bids: [{ bidder: "bidwell" }] };
  return pbjs.requestBids({ adUnits: [slot], timeout: 20000 }).then(() => pbjs.getHighestCpmBids());
};
