#!lua flags=allow-oom
-- uses: table
-- Changes a registry table. It works on a full server, where consumers still need their rate limits.
-- ARGV: a field, its expected value and its new one, for each change. Returns 1 or 0 for each.

local made = {}
for at = 1, #ARGV, 3 do made[#made + 1] = swap(KEYS[1], ARGV[at], ARGV[at + 1], ARGV[at + 2]) end
return made
