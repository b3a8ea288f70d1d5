// How the page writes and finds names and times.

import assert from "node:assert/strict";
import { clockTime, moment } from "../../userspace/views/web/format";
import { fit } from "../../userspace/views/web/names";
import { searchFor } from "../../userspace/views/web/pattern";

for (const [name, room, shown] of [
  ["com.example.shop.CartService.total", 34, "com.example.shop.CartService.total"],
  ["com.example.shop.CartService.total", 33, "CartService.total"],
  ["com.example.shop.CartService.total", 14, "…Service.total"],
  ["com.example.shop.CartService.total", 9, "total"],
  ["com.example.shop.CartService.totalWithTax", 8, "totalWi…"],
  ["shop.Cart$Line.lambda$price$0:12", 20, "lambda$price$0:12"],
  ["shop.Cart.add(java.lang.String)", 26, "Cart.add(java.lang.String)"],
  ["shop.Cart.<init>", 11, "Cart.<init>"],
  ["java.lang.String[]", 10, "String[]"],
  ["shop.orders.views.list_orders", 20, "views.list_orders"],
  ["std::vector<std::pair<int, int>>::push_back", 20, "vector<…>::push_back"],
  ["G1ParScanThreadState::trim_queue", 12, "trim_queue"],
  ["tcp_recvmsg.isra.0", 12, "tcp_recvmsg…"],
  ["libz.so.1+0xaa80", 8, "libz.so…"],
] as const) {
  assert.equal(
    fit(name, room, ({ length }) => length),
    shown,
  );
}

for (const [search, name, isFound] of [
  ["Map$Entry", "java.util.Map$Entry.getKey", true],
  ["map$entry.*key", "java.util.Map$Entry.getKey", true],
  ["lambda$", "shop.Cart.lambda$total$0", true],
  ["$$Lambda", "shop.Cart$$Lambda.run", true],
  ["long[]", "long[]", true],
  ["add(int", "shop.Cart.add(int)", true],
  ["total$", "shop.Cart.total", true],
  ["total$|tax$", "shop.Cart.totals", false],
  ["Total", "shop.Cart.total", false],
] as const) {
  assert.equal(searchFor(search)(name), isFound, `${search} in ${name}`);
}

assert.deepEqual([1.25, 119.9996, 125.25, 3723.004].map(moment), [
  "1.25 s",
  "02:00",
  "02:05.250",
  "1:02:03.004",
]);
assert.match(clockTime(1_800_000_000.25, 48 * 3600), /^01-1\d \d\d:\d\d:00\.250$/);
