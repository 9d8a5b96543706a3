#pragma once

#include <functional>
#include <string>
#include <vector>

namespace recordmill {

/// Runs the `recordmill` command. `arguments` does not include the program's name. Returns the exit
/// status: 0 for success, 1 for failure, 2 for wrong usage, and 3 if damage was found or data was
/// lost. If the arguments include `--ray`, they are checked and `on_ray` is called to do the work.
int Main(const std::vector<std::string>& arguments, const std::function<int()>& on_ray = {});

}  // namespace recordmill
