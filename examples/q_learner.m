function q = q_learner(address, scene, steps)
% Q-learning in MATLAB or Octave, on any scene with table states. It speaks plain lines.
%
%   robosim serve --lines tcp://127.0.0.1:5556
%   q = q_learner('tcp://127.0.0.1:5556', 'cliff', 10000);
%
% Given only an address, it joins a contest:
%
%   robosim contest cliff "program:octave-cli --path examples examples/q_learner.m" --out results
%
% Octave needs its package instrument-control.

alpha = 0.5; gamma = 0.95; epsilon = 0.1;
if exist('OCTAVE_VERSION', 'builtin')
    pkg load instrument-control
    if nargin == 0, words = argv(); address = words{end}; end
end
parts = strsplit(address, {'/', ':'});
service = tcpclient(parts{2}, str2double(parts{3}), 'Timeout', 20);

contest = nargin < 2;
if contest
    opened = ask(service, 'op', 'join');
else
    opened = ask(service, 'op', 'open', 'scene', scene, 'train', true);
end
q = zeros(opened.spec.states, opened.spec.actions);

reply = ask(service, 'op', 'reset', 'world', opened.world);
step = 0;
while contest || step < steps
    step = step + 1;
    if contest, testing = reply.testing; else, testing = step > 0.95 * steps; end
    state = reply.state + 1;  % the protocol counts from 0
    choices = allowed(reply, 'allowed', q);
    if testing || rand >= epsilon
        choices = choices(q(state, choices) == max(q(state, choices)));
    end
    action = choices(ceil(rand * numel(choices)));
    reply = ask(service, 'op', 'step', 'world', opened.world, 'action', action - 1);
    if ~reply.ok, break; end  % the contest is over

    if ~testing
        target = reply.reward;
        if ~reply.terminated
            next = q(reply.final_state + 1, allowed(reply, 'final_allowed', q));
            target = target + gamma * max(next);
        end
        q(state, action) = q(state, action) + alpha * (target - q(state, action));
    elseif reply.outcome
        fprintf('return %g\n', reply.score);
    end
end
end

function reply = ask(service, varargin)
% Send a request, and return its reply. While a race waits for others, send it again.
reply.waiting = true;
while isfield(reply, 'waiting')
    write(service, uint8([jsonencode(struct(varargin{:})), 10]));
    line = [];
    while isempty(line) || line(end) ~= 10
        bytes = read(service, max(1, service.NumBytesAvailable));
        assert(~isempty(bytes), 'the service does not answer');
        line = [line, bytes];
    end
    reply = jsondecode(char(line));
end
if ~reply.ok && ~strcmp(reply.error.code, 'finished')
    error('%s', reply.error.message);
end
end

function actions = allowed(reply, field, q)
% Return the actions that a reply allows. Most scenes have no such field, and allow them all.
actions = 1:size(q, 2);
if isfield(reply, field), actions = actions(reply.(field)); end
end
