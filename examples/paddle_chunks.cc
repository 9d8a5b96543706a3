// Prints the size of each record in the Paddle RecordIO chunks on standard input.

#include <recordmill/error.h>
#include <recordmill/paddle.h>

#include <iostream>

int main() {
  try {
    while (const auto chunk = recordmill::ReadPaddleChunk(std::cin)) {
      for (const std::string& record : chunk->records) std::cout << record.size() << '\n';
    }
  } catch (const recordmill::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
