package events

// queries are in Tidemark's dialect. Each has one right answer: every order is total.
var queries = []string{
	// Scans of numbers.
	`SELECT count(*) FROM events WHERE campaign_id <> 0`,
	`SELECT sum(duration_ms), avg(screen_width), min(event_time), max(event_time), sum(revenue) FROM events`,
	`SELECT count(*), sum(revenue), avg(load_ms) FROM events
	WHERE event_date BETWEEN '2025-03-08' AND '2025-03-21' AND status = 200 AND load_ms > 900 AND is_refresh = 0`,

	// Few groups.
	`SELECT device, browser, count(*) AS views, avg(load_ms), sum(revenue) FROM events GROUP BY device, browser ORDER BY device, browser`,
	`SELECT region_id, count(*) AS views, sum(is_refresh), avg(duration_ms) FROM events GROUP BY region_id ORDER BY views DESC, region_id LIMIT 10`,

	// Exact distinct counts.
	`SELECT count(DISTINCT user_id) FROM events`,
	`SELECT count(DISTINCT url) FROM events`,
	`SELECT country, count(DISTINCT user_id) AS users, count(*) FROM events GROUP BY country ORDER BY users DESC, country LIMIT 10`,
	`SELECT search_engine, count(DISTINCT search_phrase) AS phrases FROM events WHERE search_phrase <> ''
	GROUP BY search_engine ORDER BY search_engine`,

	// Many groups.
	`SELECT user_id, count(*) AS views FROM events GROUP BY user_id ORDER BY views DESC, user_id LIMIT 10`,
	`SELECT user_id, search_phrase, count(*) AS views FROM events GROUP BY user_id, search_phrase
	ORDER BY views DESC, user_id, search_phrase LIMIT 10`,
	`SELECT url, count(*) AS views FROM events GROUP BY url ORDER BY views DESC, url LIMIT 10`,
	`SELECT event_id, client_ip, count(*) AS views, sum(is_refresh), avg(screen_width) FROM events GROUP BY event_id, client_ip
	ORDER BY views DESC, event_id LIMIT 10`,

	// Searching long strings.
	`SELECT count(*) FROM events WHERE url LIKE '%newsletter%'`,
	`SELECT search_phrase, min(url), count(*) AS views, count(DISTINCT user_id) FROM events
	WHERE title LIKE '%Review%' AND url NOT LIKE '%/forum/%' AND search_phrase <> ''
	GROUP BY search_phrase ORDER BY views DESC, search_phrase LIMIT 10`,

	// Functions of strings.
	`SELECT site_id, avg(length(url)) AS bytes, count(*) AS views FROM events GROUP BY site_id HAVING count(*) > 1000
	ORDER BY views DESC, site_id LIMIT 25`,
	`SELECT lower(split_part(referrer, '/', 3)) AS host, count(*) AS views, avg(length(referrer)) FROM events WHERE referrer <> ''
	GROUP BY host ORDER BY views DESC, host LIMIT 25`,

	// The first rows in an order.
	`SELECT search_phrase, event_time FROM events WHERE search_phrase <> '' ORDER BY event_time, event_id LIMIT 10`,
	`SELECT * FROM events WHERE url LIKE '%/video/%' ORDER BY duration_ms DESC, event_id LIMIT 10`,

	// One site's traffic by the minute.
	`SELECT date_trunc('minute', event_time) AS slot, count(*) AS views FROM events
	WHERE site_id = 1 AND event_date BETWEEN '2025-03-10' AND '2025-03-16' AND is_refresh = 0
	GROUP BY slot ORDER BY views DESC, slot LIMIT 20`,
}

// selective has the last query, and one for all columns of a site's day.
var selective = []string{queries[len(queries)-1], `SELECT * FROM events WHERE site_id = 20 AND event_date = '2025-03-12'`}
