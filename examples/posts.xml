<?xml version="1.0" encoding="utf-8"?>
<!-- Made up for the demo, in the shape of a Stack Exchange dump. -->
<posts>
  <row Id="1" PostTypeId="1" AcceptedAnswerId="3" CreationDate="2024-01-21T20:26:05.383" Score="31" ViewCount="2140" Title="How do I split a 2 TB XML file?" Body="&lt;p&gt;It has one &lt;code&gt;&amp;lt;row&amp;gt;&lt;/code&gt; for each post.&lt;/p&gt;&#xA;" Tags="&lt;xml&gt;&lt;big-data&gt;" OwnerUserId="7" AnswerCount="2" CommentCount="1" />
  <row Id="2" PostTypeId="2" ParentId="1" CreationDate="2024-01-21T20:41:12.007" Score="-2" Body="&lt;p&gt;Cut it at line ends.&lt;/p&gt;&#xA;" OwnerUserId="12" CommentCount="3" />
  <row Id="3" PostTypeId="2" ParentId="1" CreationDate="2024-01-22T07:03:44.910" Score="48" Body="&lt;p&gt;Guess where each piece starts, then prove it.&lt;/p&gt;&#xA;" OwnerUserId="9" CommentCount="0" />
  <!-- <row Id="4" Title="In a comment, so no record" /> -->
  <row Id="5" PostTypeId="1" CreationDate="2025-03-02T11:15:00.250" Score="5" ViewCount="96" Title="Why does 0042 become 42?" Body="&lt;p&gt;My codes lose their zeros in Zürich and 東京 alike.&lt;/p&gt;&#xA;" Tags="&lt;parquet&gt;&lt;types&gt;" OwnerUserId="12" AnswerCount="1" CommentCount="0" />
  <row Id="6" PostTypeId="2" ParentId="5" CreationDate="2025-03-02T12:02:31.118" Score="11" Body="&lt;p&gt;Make a column numeric only if it prints back the same.&lt;/p&gt;&#xA;" OwnerUserId="9" LastEditorUserId="7" LastEditDate="2025-03-03T08:00:19.400" LastActivityDate="2025-03-03T08:00:19.400" CommentCount="2" ContentLicense="CC BY-SA 4.0" />
  <row Id="7" PostTypeId="1" CreationDate="2025-06-18T16:45:09.730" Score="-4" ViewCount="58" Title="Can a regex parse XML?" Body="&lt;p&gt;Mine nearly does.&lt;/p&gt;&#xA;" Tags="&lt;xml&gt;&lt;regex&gt;" OwnerDisplayName="user31" LastEditorDisplayName="user31" AnswerCount="1" CommentCount="6" ClosedDate="2025-06-18T17:10:52.003" />
  <row Id="8" PostTypeId="2" ParentId="7" CreationDate="2025-06-18T16:58:40.265" Score="19" Body="&lt;p&gt;Not with comments, CDATA and entities.&lt;/p&gt;&#xA;" OwnerUserId="7" CommentCount="0" CommunityOwnedDate="2025-06-19T09:30:00.000" />
  <row Id="9" PostTypeId="1" AcceptedAnswerId="10" CreationDate="2026-02-07T10:12:27.541" Score="14" ViewCount="730" Title="Can bzip2 be split?" Body="&lt;p&gt;One core takes all night.&lt;/p&gt;&#xA;" Tags="&lt;bzip2&gt;&lt;big-data&gt;" OwnerUserId="15" AnswerCount="2" CommentCount="0" FavoriteCount="3" />
  <row Id="10" PostTypeId="2" ParentId="9" CreationDate="2026-02-07T10:40:03.086" Score="22" Body="&lt;p&gt;Yes, at its blocks.&lt;/p&gt;&#xA;" OwnerUserId="9" CommentCount="1" />
  <row Id="11" PostTypeId="2" ParentId="9" CreationDate="2026-02-08T19:21:55.902" Score="2" Body="&lt;p&gt;Gzip cannot.&lt;/p&gt;&#xA;" OwnerUserId="12" CommentCount="0" />
</posts>
