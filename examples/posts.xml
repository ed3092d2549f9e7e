<?xml version="1.0" encoding="utf-8"?>
<!-- Made up for the demo, in the shape of a Stack Exchange dump. -->
<posts>
  <row Id="1" PostTypeId="1" AcceptedAnswerId="3" CreationDate="2024-01-21T20:26:05.383" Score="31" ViewCount="2140" Title="How do I split a 2 TB XML file?" Body="&lt;p&gt;It has one &lt;code&gt;&amp;lt;row&amp;gt;&lt;/code&gt; for each post.&lt;/p&gt;&#xA;" Tags="&lt;xml&gt;&lt;big-data&gt;" OwnerUserId="7" AnswerCount="2" CommentCount="1" />
  <row Id="2" PostTypeId="2" ParentId="1" CreationDate="2024-01-21T20:41:12.007" Score="-2" Body="&lt;p&gt;Cut it at line ends.&lt;/p&gt;&#xA;" OwnerUserId="12" CommentCount="3" />
  <row Id="3" PostTypeId="2" ParentId="1" CreationDate="2024-01-22T07:03:44.910" Score="48" Body="&lt;p&gt;Guess where each piece starts, then prove it.&lt;/p&gt;&#xA;" OwnerUserId="9" CommentCount="0" />
  <!-- <row Id="4" Title="In a comment, so no record" /> -->
  <row Id="5" PostTypeId="1" CreationDate="2025-03-02T11:15:00.250" Score="5" ViewCount="96" Title="Why does 0042 become 42?" Body="&lt;p&gt;My codes lose their zeros in Zürich and 東京 alike.&lt;/p&gt;&#xA;" Tags="&lt;parquet&gt;&lt;types&gt;" OwnerUserId="12" AnswerCount="0" CommentCount="0" />
</posts>
