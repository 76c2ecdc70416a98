<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>{{ name[:16] }}</ShortName>
  <Description>Search with {{ name }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Url type="text/html" template="{{ base_url }}/search?q={searchTerms}"/>
  <Url type="application/x-suggestions+json" template="{{ base_url }}/api/suggest?q={searchTerms}"/>
</OpenSearchDescription>
