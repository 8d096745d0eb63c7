// Reads a list of {section: {field: value}}, and writes each as a GPP string, by the IAB's own encoder.
import { readFileSync } from "node:fs";
import { GppModel } from "@iabgpp/cmpapi";

function encode(sections) {
  const model = new GppModel();
  for (const [section, fields] of Object.entries(sections)) {
    for (const [field, value] of Object.entries(fields)) {
      const restrictions = field === "PublisherRestrictions";
      const entries = () => value.map(([key, type, ids]) => ({ getKey: () => key, getType: () => type, getIds: () => ids }));
      model.setFieldValue(section, field, restrictions ? entries() : value);
    }
  }
  return model.encode();
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(encode)));
