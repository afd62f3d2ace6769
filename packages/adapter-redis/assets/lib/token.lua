-- Makes a send harmless to repeat. The sender's key holds its last sequence, a space, and that batch's results.

local function remember(key, sequence, results)
  redis.call('SET', key, sequence .. ' ' .. results, 'PX', '600000')
end

-- The answer to a batch that must not be stored again, or nil.
local function recall(key, sequence)
  local last, results = string.match(redis.call('GET', key) or '', '^(%d+) (.*)$')
  if not last or sequence + 0 > last + 0 then return nil end
  if sequence ~= last then return '' end
  -- WAIT covers only this connection's writes, so a repeat makes one too.
  remember(key, sequence, results)
  return results
end
