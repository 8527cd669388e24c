#pragma once

#include <string_view>

namespace flame::host::render {

// Follows the flame graph page's style sheet, whose colours and type it uses.
inline constexpr std::string_view kScoreStyle = R"css(
:root { --probe: #d9571c; --log: #2f6ba3; --published: #b3aca1; --better: #1c7038; --worse: #b3261e; }
@media (prefers-color-scheme: dark) {
  :root { --probe: #f58a4e; --log: #74aee3; --published: #6b665f; --better: #6fcf8f; --worse: #ff8a80; }
}
body { display: block; height: auto; max-width: 1120px; margin: 0 auto; padding: 36px 24px 48px;
       font-size: 14px; overflow-wrap: break-word; }
h1 { font-size: 28px; letter-spacing: -0.01em; white-space: normal; }
h2 { margin: 0 0 10px; font-size: 17px; font-weight: 600; }
header p, small, .notes, th, figcaption { color: var(--muted); }
section { margin-top: 36px; }
a { color: var(--accent); }

.verdict { margin-top: 22px; padding-left: 16px; border-left: 4px solid var(--probe); font-size: 15px; }
.verdict dt { font-weight: 600; }
.verdict .facts { row-gap: 5px; }

.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr));
         gap: 14px; margin-top: 22px; }
.card { padding: 16px 18px; border: 1px solid var(--rule); border-radius: 10px;
        background: var(--raised); }
.card h2 { margin: 0; }
.card h2 a { color: inherit; text-decoration: none; }
.card > p { color: var(--muted); }
.card dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(140px, 1fr));
           gap: 14px 12px; margin-top: 14px; }
.card dt, small { font-size: 12px; }
.card b { font-size: 24px; font-weight: 600; line-height: 1.2; }
.card dd > small { display: block; }
mark { margin-left: 8px; padding: 1px 8px; border: 1px solid var(--probe); border-radius: 10px;
       background: none; color: inherit; font-size: 12px; white-space: nowrap; vertical-align: 2px; }

.warnings { margin-top: 14px; padding: 12px 18px; border-radius: 10px; background: var(--note); }
.warnings h2 { margin: 0; font-size: 14px; }
.warnings .notes { margin-top: 4px; padding-left: 18px; list-style: disc; color: inherit;
                   font-size: inherit; }
.board, .methods { padding-top: 24px; border-top: 2px solid var(--rule); }
.facts { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 3px 20px; }
.methods .facts { row-gap: 8px; }
.notes { margin-top: 10px; padding: 0; list-style: none; font-size: 12px; }

.table { overflow-x: auto; }
.facts + .table, .table + .table { margin-top: 18px; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th, td { padding: 5px 14px 5px 0; border-bottom: 1px solid var(--rule); text-align: left; }
th { font-size: 12px; font-weight: 500; vertical-align: bottom; }
.topic th { padding-top: 14px; color: var(--ink); font-size: 13px; font-weight: 600; }
details { margin-top: 12px; }
summary { color: var(--accent); cursor: pointer; }
.number { text-align: right; }
td.change { color: var(--muted); white-space: nowrap; }
td.better { color: var(--better); font-weight: 600; }
td.worse { color: var(--worse); font-weight: 600; }
.chart td.number { white-space: nowrap; }
.chart tr:not(.published) td.number { font-weight: 600; }
tr.published { color: var(--muted); }
td.bar { width: 30%; min-width: 120px; }
.bar div, .legend i { height: 14px; border-radius: 0 3px 3px 0; background-color: var(--fill); }
.probe { --fill: var(--probe); }
.log { --fill: var(--log); }
.published { --fill: var(--published); }
.emulated .bar div, .emulated > i {
  background-image: repeating-linear-gradient(135deg, transparent 0 3px, var(--paper) 3px 6px); }
.legend { display: flex; flex-wrap: wrap; gap: 4px 18px; margin-top: 8px; padding: 0;
          list-style: none; font-size: 12px; }
.legend i { display: inline-block; width: 20px; height: 10px; margin-right: 6px; }

.rates { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)); gap: 0 18px; }
figure { margin: 0 0 18px; }
.curve { display: block; width: 100%; margin-top: 8px; font-size: 11px; }
.curve .grid { stroke: var(--rule); stroke-width: 0.7; }
.curve .tick { fill: var(--muted); }
.curve polyline { fill: none; stroke: var(--probe); stroke-width: 2; stroke-linejoin: round; }
.curve circle { fill: var(--probe); }
.curve path.inferred { stroke: var(--accent); stroke-width: 1.4; }
.curve text.inferred { fill: var(--accent); font-weight: 600; }
.curve path.claimed { stroke: var(--ink); stroke-dasharray: 4 4; }
.curve text.claimed { fill: var(--ink); stroke: var(--paper); stroke-width: 4; paint-order: stroke; }

@media print {
  body { max-width: none; padding: 0; background: none; print-color-adjust: exact;
         -webkit-print-color-adjust: exact; }
  table { font-size: 11px; }
  .table { overflow: visible; }
  .card, .chart, figure, tr { break-inside: avoid; }
  h2 { break-after: avoid; }
  .notes a::after { content: " " attr(href); overflow-wrap: anywhere; }
}
)css";

}  // namespace flame::host::render
