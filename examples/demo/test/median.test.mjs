import assert from "node:assert/strict";
import test from "node:test";
import { median } from "../src/median.mjs";

test("an odd count has a middle", () => assert.equal(median([9, 1, 5]), 5));
test("an even count has two", () => assert.equal(median([1, 2, 4, 9]), 3));
