<!-- Gives each element that has a Year an attribute iso8601. A missing month or day is 1.

     recordreaders reprocess documents.db jobs/medline_iso8601.xsl -->
<xsl:stylesheet version="3.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:xs="http://www.w3.org/2001/XMLSchema" exclude-result-prefixes="xs">
  <xsl:mode on-no-match="shallow-copy"/>
  <xsl:variable name="months" select="tokenize('Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec')"/>

  <xsl:template match="*[Year][not(@iso8601)]">
    <xsl:variable name="month" select="(Month[1]/normalize-space()[.], '1')[1]"/>
    <xsl:variable name="day" select="(Day[1]/normalize-space()[.], '1')[1]"/>
    <xsl:variable name="numbers" select="(index-of($months, $month), $month)[1], $day"/>
    <xsl:variable name="padded" select="$numbers ! format-integer(xs:integer(.), '00')"/>
    <xsl:copy>
      <xsl:apply-templates select="@*"/>
      <xsl:attribute name="iso8601" select="xs:date(string-join((normalize-space(Year[1]), $padded), '-'))"/>
      <xsl:apply-templates/>
    </xsl:copy>
  </xsl:template>
</xsl:stylesheet>
