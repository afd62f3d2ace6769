-- uses: entries
-- Stores records of every kind. Each is described as { label, delay, at, line, rule }, with false for what is absent.
-- The rule is 'keep' or 'replace' for a unique key, and 'hold' for a record that joins its group while delayed.

-- Applies a record to the entries that have its key. Returns its status and the survivor's id, unless it needs an entry.
local function mergeDuplicate(line, rule, text, priority, due)
  local first, second = frontOf(line, '2')
  if not first then return nil end
  local entry = parse(second or first)
  if rule == 'keep' then return 'existing', entry.id end
  local where, score = locate(entry)
  if where == 'held' then return nil end
  local keepsPlace = where == 'ready' and due <= now and entry.priority + 0 == priority + 0
  withdraw(entry, where)
  erase(entry)
  local newer = createSingle(entry.id, entry.id .. string.sub(text, #entry.id + 1), priority, due, entry.turn, line)
  if keepsPlace then
    index(newer)
    write('ZADD', READY, score, newer.ticket)
  else
    enqueue(newer)
  end
  return 'replaced', entry.id
end

-- The texts are ARGV from `firstText` on. Returns { position, status, id } for each record that met a duplicate.
local function storeRecords(descriptions, firstText)
  -- What has fallen due goes first, as it must within a group.
  local nextDue = promoteDue()
  local behindDue = nextDue and nextDue <= now
  -- Asking about every line first lets the writes go together.
  for _, description in ipairs(descriptions) do
    local line = description[4]
    if line and occupied[line] == nil then frontOf(line, '1') end
  end
  local duplicates = {}
  for position, description in ipairs(descriptions) do
    local label, wait, at, line, rule = unpack(description)
    local id = string.sub(label, 1, AFTER_ID - 2)
    local from, count, priority = string.match(label, '^(%x*) (%d+) %d+ (.*)', AFTER_ID)
    local text, due = ARGV[firstText + position - 1], at or now + (wait or 0)
    local status, survivor
    if rule == 'keep' or rule == 'replace' then status, survivor = mergeDuplicate(line, rule, text, priority, due) end
    if status then
      duplicates[#duplicates + 1] = { position, status, survivor }
    else
      local entry = createSingle(id, text, priority, due, rule and nextNumber() or '', line or '')
      entry.from, entry.count = from, count + 0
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
