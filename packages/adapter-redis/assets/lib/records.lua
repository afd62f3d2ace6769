-- uses: entries
-- Stores records of every kind. An entry's description is { id, from, count, priority, delay, at, line, rule }, with
-- false for what is absent. The rule is 'keep' or 'replace' for a unique key, and 'hold' to join a group while delayed.

-- Gives a new text and time to the entry that waits under a key, unless that key's only entry is held.
local function replace(line, text, priority, due)
  local first, second = frontOf(line, '2')
  local entry = parse(second or first)
  local where, score = locate(entry)
  if where == 'held' then return false end
  local keepsPlace = where == 'ready' and due <= now and entry.priority + 0 == priority
  withdraw(entry, where)
  erase(entry)
  local newer = create(entry.id .. string.sub(text, #entry.id + 1), entry.id, '', 1, priority, due, entry.turn, line)
  if keepsPlace then
    index(newer)
    write('ZADD', READY, score, newer.ticket)
  else
    enqueue(newer)
  end
  return true
end

-- Asks about every line before anything is written, so that the writes go together. Returns each key's newest id.
local function surveyLines(descriptions)
  local newestId = {}
  for _, description in ipairs(descriptions) do
    local line = description[7]
    if line and newestId[line] == nil then
      local first, second = frontOf(line, '2')
      newestId[line] = first ~= nil and string.sub(second or first, 1, AFTER_ID - 2)
    end
  end
  return newestId
end

-- The texts are ARGV from `firstText` on. Returns the position and the survivor's id of each duplicate.
local function storeRecords(descriptions, firstText)
  -- What has fallen due goes first, as it must within a group.
  local nextDue = promoteDue()
  local behindDue = nextDue and nextDue <= now
  local newestId, duplicates = surveyLines(descriptions), {}
  for position, description in ipairs(descriptions) do
    local id, from, count, priority, wait, at, line, rule = unpack(description)
    local text, due = ARGV[firstText + position - 1], at or now + (wait or 0)
    local survivor = rule and newestId[line]
    if survivor and (rule == 'keep' or rule == 'replace' and replace(line, text, priority, due)) then
      duplicates[#duplicates + 1] = string.format('%d %s', position, survivor)
    else
      local entry = create(text, id, from, count, priority, due, '', line or '')
      if rule then entry.turn, newestId[line] = entry.number, id end
      total = total + count
      if behindDue and line and not rule and due <= now then
        -- Those still to be let in may be of its group, so it queues behind them.
        index(entry)
        delay(entry, now)
      else
        enqueue(entry)
      end
    end
  end
  news = true
  return duplicates
end
