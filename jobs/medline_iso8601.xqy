xquery version "1.0-ml";
(: Gives each element that has a Year an attribute iso8601. A missing month or day is 1.

   recordreaders reprocess documents.db jobs/medline_iso8601.xqy :)

declare variable $URI as xs:string external;
declare variable $MONTHS := ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec");

declare function local:two-digits($part as element()?) as xs:string {
  let $text := (normalize-space($part)[.], "1")[1]
  return format-number(xs:integer((index-of($MONTHS, $text), $text)[1]), "00")
};

for $dated in doc($URI)//*[Year][not(@iso8601)]
let $parts := (normalize-space($dated/Year[1]), local:two-digits($dated/Month[1]), local:two-digits($dated/Day[1]))
return xdmp:node-insert-child($dated, attribute iso8601 { xs:date(string-join($parts, "-")) })
