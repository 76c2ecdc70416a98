"""The components of a crawl: HTTP fetching, robots.txt, sitemaps, and the detection of traps and soft 404 pages."""
