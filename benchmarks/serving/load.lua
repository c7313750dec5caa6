-- Sends the requests of a file in turn, and prints the outcome as the last line, in JSON.
-- Arguments: the file, 1 to tally the replies, and a pause between requests in milliseconds.
local requests, sent, thread = {}, 0, nil
replies = {}

function setup(only)
  thread = only
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for size in file:lines() do
    local text = file:read(tonumber(size))
    local start, finish = text:find("{fresh}", 1, true)
    requests[#requests + 1] = start and { text:sub(1, start - 1), text:sub(finish + 1) } or { text }
  end
  -- wrk does the work for these two only if they exist.
  if args[2] == "1" then
    function response(status, headers)
      local key = status .. " " .. (headers["x-model-id"] or "none")
      replies[key] = (replies[key] or 0) + 1
    end
  end
  local pause = tonumber(args[3])
  if pause > 0 then
    function delay()
      return pause
    end
  end
  math.randomseed(os.time())
end

function request()
  sent = sent + 1
  local parts = requests[sent % #requests + 1]
  return parts[2] and parts[1] .. math.random(2 ^ 30) .. parts[2] or parts[1]
end

function done(summary, latency)
  local tally, errors = {}, summary.errors
  for key, count in pairs(thread:get("replies")) do
    tally[#tally + 1] = string.format('"%s": %d', key, count)
  end
  print(string.format(
    '{"answered": %d, "seconds": %f, "refused": %d, "lost": %d, "p50_ms": %f, "worst_ms": %f, "replies": {%s}}',
    summary.requests, summary.duration / 1e6, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1e3, latency.max / 1e3, table.concat(tally, ", ")
  ))
end
