#pragma once

#include <string_view>

namespace flame::host::render {

// Follows the flame graph page's style sheet, whose colours and type it uses.
inline constexpr std::string_view kScoreStyle = R"css(
:root { --probe: #d9571c; --log: #2f6ba3; --published: #b3aca1; --better: #1c7038; --worse: #b3261e; }
@media screen and (prefers-color-scheme: dark) {
  :root { --probe: #f58a4e; --log: #74aee3; --published: #6b665f; --better: #6fcf8f; --worse: #ff8a80; }
}
body { display: block; height: auto; max-width: 1120px; margin: 0 auto; padding: 20px 24px 48px;
       font-size: 14px; overflow-wrap: break-word; }
h1 { font-size: 24px; letter-spacing: -0.01em; white-space: normal; }
h2 { margin: 0 0 10px; font-size: 17px; font-weight: 600; }
header p, small, .notes, th, figcaption { color: var(--muted); }
section { margin-top: 36px; }
a { color: var(--accent); }

.verdict { margin-top: 22px; padding-left: 16px; border-left: 4px solid var(--probe); font-size: 15px; }
.verdict dt { font-weight: 600; }
.verdict .facts { row-gap: 5px; }

.card { padding: 16px 18px; border: 1px solid var(--rule); border-radius: 10px;
        background: var(--raised); }
.card > p { color: var(--muted); }
small { font-size: 12px; }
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

.legend .inferred i, .legend .claimed i { height: 0; vertical-align: 3px; }
.legend .inferred i { border-top: 2px solid var(--accent); }
.legend .claimed i { border-top: 1px dashed var(--ink); }

.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(320px, 100%), 1fr)); gap: 0 18px; }
.plots figure { max-width: 460px; }
.plots circle { r: 2.2px; }
figure { margin: 0 0 18px; }
/* A wide chart scrolls, since shrinking it would make its labels unreadable. */
@media screen {
  section > figure { overflow-x: auto; }
  section > figure > figcaption { position: sticky; left: 0; }
  section > figure > .curve { min-width: 920px; }
}
.curve { display: block; width: 100%; margin-top: 8px; font-size: 11px; }
.curve .grid { stroke: var(--rule); stroke-width: 0.7; }
.curve .tick { fill: var(--muted); }
.curve polyline { fill: none; stroke: var(--probe); stroke-width: 2; stroke-linejoin: round; }
.curve circle { fill: var(--probe); }
.curve path.inferred { stroke: var(--accent); stroke-width: 1.4; }
.curve text.inferred { fill: var(--accent); font-weight: 600; }
.curve path.claimed { stroke: var(--ink); stroke-dasharray: 4 4; }
.curve text.claimed { fill: var(--ink); stroke: var(--paper); stroke-width: 4; paint-order: stroke; }

@media (max-width: 600px) {
  body { padding: 16px 12px 32px; }
  .facts { grid-template-columns: minmax(0, 1fr); }
  .facts dd { margin-bottom: 6px; }
  th, td { padding-right: 8px; }
  td.bar { min-width: 48px; }
  .chart td:nth-child(2) { min-width: 130px; }
}

@media print {
  body { max-width: none; padding: 0; background: none; print-color-adjust: exact;
         -webkit-print-color-adjust: exact; }
  table { font-size: 11px; }
  .table { overflow: visible; }
  .card, .chart, figure, tr { break-inside: avoid; }
  h2 { break-after: avoid; }
  details:not([open]) { display: none; }
  .notes a::after { content: " " attr(href); overflow-wrap: anywhere; }
}
)css";

// The benchmark report's opening table, and the folds after it.
inline constexpr std::string_view kOpeningStyle = R"css(
:root { --won: #e1f1e2; }
@media screen and (prefers-color-scheme: dark) { :root { --won: #1d3524; } }
body { max-width: 1240px; }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 14px; }
.opening { margin-top: 8px; }
.opening table { table-layout: fixed; max-width: calc(330px + var(--boards) * 330px); }
.opening td, .opening th { padding: 2px 6px; vertical-align: baseline; }
.opening tr > :not(:first-child) { border-left: 1px solid var(--rule); }
.opening tr > :first-child { padding-left: 0; }
.opening thead td { width: 280px; }
.opening thead th { padding: 0 4px 6px 10px; vertical-align: top; }
.opening thead tr > * { border-bottom: 2px solid var(--muted); }
.opening thead a { color: var(--ink); font-size: 15px; font-weight: 600; text-decoration: none; }
.opening thead small { display: block; }
.opening mark { margin: 0; padding: 0 6px; color: var(--ink); font-size: 11px; vertical-align: 0; }
.opening tbody th { color: var(--ink); font-size: 13px; font-weight: 400; }
.opening .topic th { padding-top: 8px; font-weight: 600; }
.opening .topic p { display: block; padding-right: 64px; color: var(--muted); font-size: 11px; text-align: right; }
.opening td > div { display: grid; grid-template-columns: 1fr 1fr; gap: 0 2px; }
.opening td > div > small { padding-right: 64px; text-align: right; white-space: nowrap; }
.opening td p { display: flex; flex-wrap: wrap; align-items: baseline; justify-content: flex-end;
                padding: 1px 4px; border-radius: 4px; white-space: nowrap; }
.opening td p b { font-weight: 400; }
.opening td p small { flex: none; min-width: 44px; font-size: 11px; text-align: right; }
.opening sup { display: inline-block; min-width: 17px; padding-left: 1px; font-size: 10px; line-height: 0; }
.opening sup a { text-decoration: none; }
.opening i { font-style: normal; }
.opening .winner { background: var(--won); }
.opening .winner b, .opening .winner small { color: var(--better); font-weight: 600; }
.opening .level { background: var(--well); }
.leads { margin-top: 16px; padding-left: 14px; border-left: 4px solid var(--probe); }
.leads dt { color: var(--ink); font-weight: 600; }
.marks { margin-top: 14px; columns: 420px; column-gap: 28px; }
.marks li { padding-left: 16px; text-indent: -16px; break-inside: avoid; }
.marks b { display: inline-block; min-width: 12px; color: var(--accent); text-indent: 0; }
.marks :target { background: var(--tint); color: var(--ink); }
.fold { margin-top: 0; border-bottom: 1px solid var(--rule); }
:not(.fold) + .fold { margin-top: 18px; border-top: 1px solid var(--rule); }
.fold > summary { padding: 9px 0; }
.fold[open] { padding-bottom: 20px; }
.fold > summary + section { margin-top: 8px; padding-top: 0; border-top: 0; }

/* Where a board's two figures stand one above the other, the lower says what it is. */
.opening .stacked thead td { width: 16%; }
.opening .stacked thead a { font-size: 13px; }
.opening .stacked td > div { grid-template-columns: 1fr; }
.opening .stacked .topic td > div { display: none; }
.opening .per-mhz b::after { color: var(--muted); font-size: 10px; font-weight: 400; }
.opening .stacked .per-mhz b::after { content: "/MHz"; }
@media (max-width: 1180px) {
  .opening table thead td { width: 26%; }
  .opening td, .opening th { padding-right: 2px; padding-left: 2px; }
  .opening td > div { grid-template-columns: 1fr; }
  .opening .topic td > div { display: none; }
  .opening .per-mhz b::after { content: "/MHz"; }
  .opening .stacked td > div > small { padding-right: 4px; }
  .opening .stacked sup { min-width: 0; }
}
/* On a phone a row's title has a line of its own, so that three boards fit. */
@media (max-width: 600px) {
  .opening table, .opening thead, .opening tbody { display: block; min-width: calc(var(--boards) * 112px); }
  .opening tr { display: grid; grid-template-columns: repeat(var(--boards), minmax(0, 1fr)); }
  .opening thead td, .opening .topic td { display: none; }
  .opening thead th { padding: 0 2px 6px 4px; }
  .opening tr > :nth-child(2) { border-left: 0; }
  .opening thead a { font-size: 13px; }
  .opening thead small { font-size: 11px; }
  .opening tbody tr { padding-bottom: 3px; border-bottom: 1px solid var(--rule); }
  .opening tbody th { position: sticky; left: 0; grid-column: 1 / -1; justify-self: start;
                      max-width: calc(100vw - 24px); border: 0; }
  .opening tbody td { padding: 0 1px; border-bottom: 0; font-size: 12px; }
  .opening td .winner b, .opening td .winner small { font-weight: 400; }
  .opening td p { justify-content: space-between; padding: 1px 3px; }
  .opening td p small { min-width: 0; margin-left: auto; font-size: 10px; }
  .opening td > div > small { padding: 0 3px; text-align: left; }
  .opening sup { min-width: 0; padding: 0; }
}
@media print {
  .opening tbody th { font-size: 11px; }
  .opening tbody th small { font-size: 10px; }
  .opening td p { padding: 0 4px; }
  .opening .stacked { zoom: 0.75; }
  .leads { font-size: 12px; break-inside: avoid; }
  .opening .notes, .warnings .notes { font-size: 10px; }
  .topic { break-after: avoid; }
  .fold > summary { display: none; }
}
)css";

}  // namespace flame::host::render
