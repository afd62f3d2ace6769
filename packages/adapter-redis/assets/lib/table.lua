-- Sets a field of a registry table if it is still as expected. In both, '' means no entry.
local function swap(key, field, expected, value)
  if (redis.call('HGET', key, field) or '') ~= expected then return 0 end
  if value == '' then redis.call('HDEL', key, field) else redis.call('HSET', key, field, value) end
  return 1
end
